summary: "scanned text: letters confused by shape, broken and joined words"
ratio: 0.1
operations:
  shapes:         {rate: 0.024}
  accents:        {rate: 0.15}
  dropped-letter: {rate: 0.01}
  join:           {rate: 0.005}
  split:          {rate: 0.02}
  space-before:   {rate: 0.03}
  no-space-after: {rate: 0.04}
  quote-style:    {rate: 0.03}
  character:      {rate: 0.04}

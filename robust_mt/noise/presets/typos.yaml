summary: slips of the finger and misspellings; case and punctuation stay
ratio: 0.1
operations:
  keyboard:       {rate: 0.036}
  transposition:  {rate: 0.026}
  dropped-letter: {rate: 0.036}
  doubled-letter: {rate: 0.014}
  misspelling:    {rate: 0.08}
  phonetic:       {rate: 0.01}
  accents:        {rate: 0.05}
  join:           {rate: 0.003}
  split:          {rate: 0.006}
  character:      {rate: 0.1}

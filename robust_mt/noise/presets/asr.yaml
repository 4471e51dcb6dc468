summary: "speech transcripts: no capitals or punctuation, fillers, repeats, words that sound alike"
ratio: 0.3
operations:
  lowercase:       {writers: 0.8, rate: 1, trait: raw}
  all-punctuation: {writers: 0.8, rate: 1, trait: raw}
  filler:          {writers: 0.7, rate: 0.06}
  repeat:          {writers: 0.7, rate: 0.04}
  homophone:       {rate: 0.25}
  contraction:     {rate: 0.4}
  reduction:       {writers: 0.3, rate: 0.4}
  compound:        {rate: 0.1}
  dropped-word:    {rate: 0.08}
  character:       {rate: 0.08}

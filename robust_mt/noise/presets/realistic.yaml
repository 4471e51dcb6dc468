# The figures hold at `ratio`, for a writer of average care, and scale with any other ratio.
#   writers: the share of texts whose writer has the habit
#   rate:    how often such a writer follows it, where it applies (1 stays 1: always)
#   trait:   habits of one trait tend to come together
summary: what people type in chats and on social media
ratio: 0.2
spread: 0.6
operations:
  # Capitals
  lowercase:          {writers: 0.27,  rate: 1,     trait: hasty}
  lowercase-start:    {writers: 0.12,  rate: 0.8}
  lowercase-i:        {writers: 0.2,   rate: 0.9}
  lowercase-names:    {writers: 0.15,  rate: 0.7}
  capitals:           {writers: 0.06,  rate: 0.1}
  shout-word:         {writers: 0.07,  rate: 0.1}
  shout:              {writers: 0.018, rate: 1}
  title-case:         {writers: 0.008, rate: 1}

  # Punctuation
  final-stop:         {writers: 0.48,  rate: 1,     trait: hasty}
  commas:             {writers: 0.48,  rate: 0.92,  trait: hasty}
  apostrophes:        {writers: 0.36,  rate: 0.92,  trait: hasty}
  run-on:             {writers: 0.36,  rate: 0.85,  trait: hasty}
  question-marks:     {writers: 0.2,   rate: 1,     trait: hasty}
  quotes:             {writers: 0.25,  rate: 1,     trait: hasty}
  hyphens:            {writers: 0.45,  rate: 0.9,   trait: hasty}
  dots:               {writers: 0.5,   rate: 1,     trait: hasty}
  accents:            {writers: 0.25,  rate: 0.85,  trait: hasty}
  repeated-marks:     {writers: 0.16,  rate: 0.9}
  ellipses:           {writers: 0.04,  rate: 0.6}
  wrong-marks:        {writers: 0.08,  rate: 0.4}
  quote-style:        {writers: 0.16,  rate: 1}
  narrow-punctuation: {writers: 0.2,   rate: 1}

  # Spacing
  space-before:       {writers: 0.04,  rate: 0.7}
  no-space-after:     {writers: 0.05,  rate: 0.7}
  compound:           {writers: 0.45,  rate: 0.45}
  join:               {writers: 0.05,  rate: 0.04}
  split:              {writers: 0.03,  rate: 0.06}
  extra-spaces:       {writers: 0.01,  rate: 0.1}

  # Words, from the language's lists. Rates are high because most listed phrases are rare.
  acronym:            {writers: 0.6,   rate: 0.6,   trait: texter}
  abbreviation:       {writers: 0.45,  rate: 0.55,  trait: texter}
  reduction:          {writers: 0.45,  rate: 0.6,   trait: texter}
  clipping:           {writers: 0.45,  rate: 0.55}
  texting:            {writers: 0.2,   rate: 0.8,   trait: texter}
  respelling:         {writers: 0.25,  rate: 0.3,   trait: texter}
  digits:             {writers: 0.07,  rate: 0.5,   trait: texter}
  ending:             {writers: 0.09,  rate: 0.7}
  contraction:        {writers: 0.4,   rate: 0.7}
  expansion:          {writers: 0.03,  rate: 0.6}
  interjection:       {writers: 0.2,   rate: 0.4}
  dropped-subject:    {writers: 0.18,  rate: 0.55}
  dropped-word:       {writers: 0.12,  rate: 0.25}

  # Spelling
  misspelling:        {writers: 0.4,   rate: 0.45,  trait: speller}
  homophone:          {writers: 0.22,  rate: 0.35,  trait: speller}
  grammar:            {writers: 0.15,  rate: 0.4,   trait: speller}
  phonetic:           {writers: 0.12,  rate: 0.08,  trait: speller}
  dropped-vowels:     {writers: 0.05,  rate: 0.15}
  truncation:         {writers: 0.04,  rate: 0.2}
  elongation:         {writers: 0.07,  rate: 0.07}
  keyboard:           {writers: 0.08,  rate: 0.05}
  transposition:      {writers: 0.07,  rate: 0.06}
  dropped-letter:     {writers: 0.11,  rate: 0.08}
  doubled-letter:     {writers: 0.04,  rate: 0.05}
  repeat:             {writers: 0.015, rate: 0.05}
  character:          {writers: 1,     rate: 0.08}

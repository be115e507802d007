"""From files and frames to features.

    path -> sources -> formats/ -> columns/ -> Dataset -> encoder -> Features
            lines      blocks      types

`reader/` drives the steps up to the Dataset; `parts` drives them for a table larger than memory.
`cells`, `labels` and `names` say what a piece of text means.
"""

"""Sequential tests that decide when a model has become worse. See docs/alerts.md.

`pyramid`, `variation`, `cycles`, `rise`, `usual` and `detector` are the mechanism, which knows only
a number that is higher when things are worse. `drop` runs it on the AUC, `calibration` on predicted
over observed, and `score_drift` on the scores' spread. `labels` weighs missing labels. `tuning` has
the numbers that were fitted to streams.

1. Pairs are cut into blocks, and blocks are pooled into chunks of 2, 4, 8 and so on. Short chunks
   catch a collapse, and long ones a small drop. A large chunk keeps only about 100 scores of each
   class, so a test takes some 30 kB for each live version, however long it runs.
2. What is usual for a block's hour and weekday is taken out of it.
3. The steps between neighbouring chunks show how much the number varies at each length. A fall is
   usual only as far as it has also risen by so much, so a slow decay cannot excuse itself.
4. The limit for each length covers the tolerance and several of its standard deviations.
5. The alert fires when 3 to 16 chunks in a row are past the limit together, and no one or two of
   them alone. The drop is dated to the first of them.
6. Nothing is learned from an episode, unless it began within 15 days of the one before. Then it
   counts as one step of its length. Nor is anything learned from a stretch that is too good.
"""

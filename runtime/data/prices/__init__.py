"""A price history (`reading`) as labelled pictures (`charts`), after Jiang, Kelly and Xiu."""

"""The calls that `knowtree` exports, on files and data frames."""

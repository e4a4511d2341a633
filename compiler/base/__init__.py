"""What every stage needs: source text, errors, limits, files, and how numbers are written."""

// The steps of a sequence, as the tabs for sequences show them.

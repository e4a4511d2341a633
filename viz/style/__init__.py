"""The colours and the type that all pictures share."""

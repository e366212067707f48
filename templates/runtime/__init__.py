"""The hand-written support code that every major's bindings share."""

"""What all else stands on: types, layouts, options and operations. Nothing here needs a GPU."""

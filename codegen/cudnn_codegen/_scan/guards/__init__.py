"""Works out which releases reach a place in the code."""

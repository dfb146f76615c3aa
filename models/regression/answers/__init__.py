"""What a fitted regression says, in the terms of its formula."""

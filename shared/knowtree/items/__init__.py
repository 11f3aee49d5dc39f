"""New items: their difficulty from text and textbook, and their point value. No torch."""

"""What AWS sends, and the patterns of the rules that let it through."""

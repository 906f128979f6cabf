"""One command over many accounts and Regions."""

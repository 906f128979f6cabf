"""What every part of the command needs: flags, errors, the terminal, and files on disk."""

mode: dry-run
defaults: {Contact: ops}

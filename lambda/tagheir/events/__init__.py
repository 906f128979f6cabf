"""What arrives on the queue: AWS's events, and the messages that tagheir sends itself."""

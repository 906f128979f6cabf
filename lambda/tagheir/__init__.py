"""AWS resources inherit their owner's tags. The public entry point is tagheir.handler.handler."""

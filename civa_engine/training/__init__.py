"""The trainer and its teachers. Only the command line imports this package."""

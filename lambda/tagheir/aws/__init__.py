"""Everything that talks to AWS or to a cluster. Nothing outside this package touches boto3."""

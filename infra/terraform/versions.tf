terraform {
  # A variable's validation reads the blueprint's limits, which 1.9 allows.
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.21"
    }
  }
}

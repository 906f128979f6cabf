terraform {
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.21"
    }
  }
}

# The Region and the credentials come from your environment.
provider "aws" {}

# It only logs what it would write. `tagheir policy push` changes its policy.
module "tagheir" {
  source = "../.."

  read_only     = true
  writable_keys = ["Team", "CostCenter"]
}

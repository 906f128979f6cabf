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

# Karpenter's nodes get their node class's tags, and each pool its cost centre. The module makes the
# access entry. Let it read the cluster with: kubectl apply -f rbac.yaml
module "tagheir" {
  source = "../.."

  clusters      = ["prod"]
  policy        = file("${path.module}/policy.yaml")
  writable_keys = ["Team", "CostCenter"]
}

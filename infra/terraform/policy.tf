# The policy is Terraform's if `policy` is given, the organization's if `policy_url` is, and
# otherwise the command's.

locals {
  is_member      = var.policy_url != null
  policy_bucket  = local.is_member ? split("/", var.policy_url)[2] : ""
  policy_key     = local.is_member ? trimprefix(var.policy_url, "s3://${local.policy_bucket}/") : ""
  parameter_path = trimprefix(var.parameter_name, "/")

  # Null if there is no parameter yet.
  stored_policy = one(flatten([
    for folder in data.aws_ssm_parameters_by_path.folder : [
      for position, name in folder.names : {
        text = nonsensitive(folder.values)[position]
        type = folder.types[position]
      } if name == var.parameter_name
    ]
  ]))

  table_bucket = "${local.name}-tables-${local.account}-${local.region}"
  named_tables = try([for table in yamldecode(trimprefix(var.policy, "\ufeff")).tables : table.file], [])
  table_arns = distinct([
    for url in concat(var.table_urls, local.named_tables) :
    "arn:${local.partition}:s3:::${trimprefix(url, "s3://")}" if can(regex("^(${local.limits.table_url})$", url))
  ])
}

# Reading the parameter by its name would fail while there is none.
data "aws_ssm_parameters_by_path" "folder" {
  count = local.is_member ? 0 : 1

  region          = var.region
  path            = "/${join("/", slice(split("/", local.parameter_path), 0, length(split("/", local.parameter_path)) - 1))}"
  with_decryption = false
}

# Only tagheir can tell whether a policy is valid, so the function is asked before it is stored.
resource "aws_lambda_invocation" "validation" {
  count = var.policy == null ? 0 : 1

  region        = var.region
  function_name = aws_lambda_function.this.function_name
  input         = jsonencode({ action = "validate", policy = var.policy })
  triggers      = { release = local.settings.release }

  lifecycle {
    postcondition {
      condition     = jsondecode(self.result).valid
      error_message = "The policy is invalid, and was not stored: ${coalesce(jsondecode(self.result).error, "-")}"
    }
  }
}

# Without `policy`, the value is whatever is there already, so an apply has nothing to write. One
# resource serves both cases, since going from one to the other must not delete the parameter.
resource "aws_ssm_parameter" "policy" {
  count = local.is_member ? 0 : 1

  region         = var.region
  name           = var.parameter_name
  type           = "String"
  tier           = "Intelligent-Tiering"
  insecure_value = var.policy != null ? var.policy : try(local.stored_policy.text, file("${path.module}/starter.yaml"))
  # Takes over a parameter that the plan saw. One that has appeared since fails the apply.
  overwrite = local.stored_policy == null ? null : true
  tags      = var.tags

  lifecycle {
    ignore_changes = [overwrite, description]

    precondition {
      condition     = try(local.stored_policy.type, "String") == "String"
      error_message = "The parameter ${var.parameter_name} exists and is not of the type String. Choose another parameter_name."
    }
  }

  # Its change is what starts the first sweep, so the rules must be able to deliver that.
  depends_on = [aws_lambda_invocation.validation, aws_cloudwatch_event_target.this]
}

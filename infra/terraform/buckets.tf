# A bucket for the policy's tables, and one for a trail. Most deployments have neither.

locals {
  trail_bucket = "${local.name}-trail-${local.account}-${local.region}"
  trail_arn    = "arn:${local.partition}:cloudtrail:${local.region}:${local.account}:trail/${local.name}"

  buckets = merge(
    var.table_bucket ? { tables = local.table_bucket } : {},
    var.create_trail ? { trail = local.trail_bucket } : {},
  )

  bucket_statements = {
    tables = []
    trail = [
      for action, path in { "s3:GetBucketAcl" = "", "s3:PutObject" = "/AWSLogs/${local.account}/*" } : {
        Effect                                = "Allow"
        Principal                             = { Service = "cloudtrail.amazonaws.com" }
        Action                                = action
        Resource                              = "arn:${local.partition}:s3:::${local.trail_bucket}${path}"
        Condition                             = { StringEquals = { "aws:SourceArn" = local.trail_arn } }
      }
    ]
  }
}

resource "aws_s3_bucket" "this" {
  for_each = local.buckets

  region = var.region
  bucket = each.value
  tags   = var.tags
}

resource "aws_s3_bucket_public_access_block" "this" {
  for_each = local.buckets

  region                  = var.region
  bucket                  = aws_s3_bucket.this[each.key].id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_policy" "this" {
  for_each = local.buckets

  region = var.region
  bucket = aws_s3_bucket_public_access_block.this[each.key].bucket

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(local.bucket_statements[each.key], [{
      Effect    = "Deny"
      Principal = { AWS = "*" }
      Action    = "s3:*"
      Resource  = [for path in ["", "/*"] : "arn:${local.partition}:s3:::${each.value}${path}"]
      Condition = { Bool = { "aws:SecureTransport" = "false" } }
    }])
  })
}

resource "aws_s3_bucket_versioning" "tables" {
  count = var.table_bucket ? 1 : 0

  region = var.region
  bucket = aws_s3_bucket.this["tables"].id

  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_lifecycle_configuration" "trail" {
  count = var.create_trail ? 1 : 0

  region = var.region
  bucket = aws_s3_bucket.this["trail"].id

  rule {
    id     = "expire"
    status = "Enabled"

    filter {}

    expiration {
      days = 30
    }
  }
}

resource "aws_cloudtrail" "this" {
  count = var.create_trail ? 1 : 0

  region         = var.region
  name           = local.name
  s3_bucket_name = aws_s3_bucket_policy.this["trail"].bucket
  # Each Region's deployment has its own, and a second copy of an event is billed.
  is_multi_region_trail         = false
  include_global_service_events = false
  enable_log_file_validation    = true
  tags                          = var.tags

  event_selector {
    read_write_type           = "WriteOnly"
    include_management_events = true
  }
}

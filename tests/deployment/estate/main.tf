# What a team might manage, for test_terraform_state.py.
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "image" {}

provider "aws" {
  region = "eu-west-1"
}

resource "aws_instance" "plain" {
  ami           = var.image
  instance_type = "m5.large"
  user_data     = "PASSWORD=hunter2"
}

resource "aws_instance" "with_block" {
  ami           = var.image
  instance_type = "m5.large"
  root_block_device {
    volume_size = 8
  }
}

resource "aws_instance" "with_volume_tags" {
  ami           = var.image
  instance_type = "m5.large"
  volume_tags   = { Disk = "root" }
}

resource "aws_launch_template" "web" {
  name          = "web"
  image_id      = var.image
  instance_type = "m5.large"
}

resource "aws_autoscaling_group" "web" {
  name                      = "web"
  availability_zones        = ["eu-west-1a"]
  min_size                  = 1
  max_size                  = 1
  wait_for_capacity_timeout = "0"
  launch_template {
    id      = aws_launch_template.web.id
    version = "1"
  }
  # The test pastes tagheir's advice here.
}

module "disks" {
  source = "./disks"
}

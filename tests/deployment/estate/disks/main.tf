resource "aws_ebs_volume" "data" {
  for_each          = toset(["a"])
  availability_zone = "eu-west-1a"
  size              = 1
}

# One key and one spelling for each thing. Old keys, such as env, stay where they are.
version: 2
keys:
  Environment:
    aliases: [env, enviroment, stage]
    values:
      prod: [production, prd]
      staging: [stg]
      dev: [development]
    placeholders: [unknown, tbd]
  Team:
    aliases: [squad]
# This corrects other people's spellings too. It also lets an owner's Environment replace a
# resource's own, so read `tagheir plan` first.
enforce: [Environment]
required: [Environment, Team]
backfill: true

track: false
inherit: {from: [parent, asg], include: [Team, App]}
rules: [{match: {resource: instance}, tags: {Patch: weekly}}]

version: 2
enforce: [Team]
max_rewrites: 18

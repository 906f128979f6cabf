{"resources": ["volume", "snapshot"], "prune": true, "max_rewrites": 1, "backfill": true}

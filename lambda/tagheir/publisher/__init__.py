"""In an organization's administrator account: copies what members need to each Region's bucket."""

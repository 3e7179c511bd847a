"""What would become of a manifest. The objects that it would lead to are made, and simulated."""

# Bundles the report's page, for `core` to embed.

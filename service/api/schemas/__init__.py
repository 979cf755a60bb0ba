"""The options and answers of the routes, as OpenAPI shows them."""

"""The API's JSON as model values. A field that is not declared here is never even decoded."""

"""Tasks and the facts about shapes and dtypes that every layer shares."""

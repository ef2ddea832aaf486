"""How estimators are stored: ``form`` has the format, and ``names`` the classes in it."""

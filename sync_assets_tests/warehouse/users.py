"""Warehouse users with no more rights than a test gives them. The stack's own user is a superuser."""

from sync_assets_tests.world import WAREHOUSES


def sign_in_as_new_user(world, via="connector", grant=True):
    """Returns the user's name. With `grant`, it may create schemas."""
    user = f"{world.name}_user"
    world.target(f"CREATE USER {user} PASSWORD 'not-a-secret'")
    if grant:
        world.target(f"GRANT CREATE ON DATABASE {world.env['REDSHIFT_DATABASE']} TO {user}")
    settings = {**WAREHOUSES[via], "user": user}
    if via == "connector":
        settings["password"] = "not-a-secret"
    else:
        settings["cluster_identifier"] = settings.pop("workgroup")
    world.document["warehouse"] = settings
    world.configure()
    return user

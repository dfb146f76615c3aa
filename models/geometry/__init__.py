"""The coordinates in which NUTS samples each joint form. They leave the model as it is."""

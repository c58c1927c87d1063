"""Array functions that several families of transforms use."""

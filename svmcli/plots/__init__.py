"""Pictures of a model: `views` describes one as plain data, and three renderers draw it."""

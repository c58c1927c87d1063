"""The sample photos, installed as `augpipe.data_samples`. README.md has their credits."""

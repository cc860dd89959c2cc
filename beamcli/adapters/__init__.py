"""Other libraries' interfaces over Decoder, so that their users change one import."""

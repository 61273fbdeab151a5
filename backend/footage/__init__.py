"""From the files a user brings to frames, masks, depth, cameras and tracks."""

"""Footage and data sets on disk, read with OpenCV so that bare training hosts can use them."""

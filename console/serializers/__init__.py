"""The fields that set something up, which the API and set-up files share."""

"""The local web app behind `lineal label`."""

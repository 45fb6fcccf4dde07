"""The mrjob job that every plan becomes, and the places where it runs."""

"""Tables in; words, figures and the HTML page out."""

"""The report: the verdict, the page, the plots and their folder."""

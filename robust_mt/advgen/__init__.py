"""AdvGen (Cheng, Jiang and Macherey, ACL 2019)."""

"""What is filed by hand: notes, diaries, facts and tunnels."""

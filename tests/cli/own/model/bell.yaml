_target_: researcher.Bell
width: 1.0
display_name: Bell & co

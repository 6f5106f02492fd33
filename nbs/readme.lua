-- README.md lies one folder above the notebook that it is made from, so its links and pictures need "nbs/" in front.
local function from_root(path)
  if quarto.doc.is_format("html:js") or path:match("^%a+:") or path:match("^#") then
    return path
  end
  return "nbs/" .. path
end

function Link(link)
  link.target = from_root(link.target)
  return link
end

function Image(image)
  image.src = from_root(image.src)
  if not quarto.doc.is_format("html:js") then
    image.attributes["fig-alt"] = nil -- in Markdown, the caption is the alt text already
  end
  image.attributes.width = "600" -- leaves room for the commands on the first screen
  return image
end

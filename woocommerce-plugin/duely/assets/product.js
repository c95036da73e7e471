// Puts the date of the first renewal into a product's terms, for each variation as it is chosen.
jQuery(($) => {
  const fill = () =>
    $('[data-duely-first-renewal]').each((_, span) =>
      $.getJSON(span.dataset.duelyFirstRenewal, (words) => words && $(span).text(words)),
    );
  $(document).on('show_variation', fill);
  fill();
});
